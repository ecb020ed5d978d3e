"use strict";
const byId = (id) => document.getElementById(id);
const { reach, tolerance, torqueLimit, joints, clips } = JSON.parse(byId("animation").textContent);
const slider = byId("frame");
let clip, strips, position = 0, lastTime = null;
let playing = !matchMedia("(prefers-reduced-motion: reduce)").matches;

const scaled = (points) => points.filter((p) => !p.includes(null)).map(([x, y]) => [x / reach, y / reach]);

function place(id, point) {
  const [[x, y] = [0, 0]] = scaled([point]);
  byId(id).setAttribute("cx", x);
  byId(id).setAttribute("cy", y);
}

function shape(parent, tag, attributes) {
  const element = document.createElementNS(byId("arm").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return parent.appendChild(element);
}

// A curve over time. `height` maps a value to 0 (bottom) to 1 (top). Returns a function that shows a frame.
function strip(values, style, height, guide, describe) {
  const caption = byId("strips").appendChild(document.createElement("figcaption"));
  const last = Math.max(values.length - 1, 1);
  const svg = shape(byId("strips"), "svg", { viewBox: `0 -0.05 ${last} 1.1`, preserveAspectRatio: "none" });
  const y = (value) => 1 - Math.min(Math.max(height(value), 0), 1);
  shape(svg, "polyline", { class: "limit", points: [0, y(guide), last, y(guide)] });
  shape(svg, "polyline", { class: style, points: values.flatMap((v, k) => (v === null ? [] : [k, y(v)])) });
  const cursor = shape(svg, "polyline", { class: "cursor" });
  return (frame) => {
    cursor.setAttribute("points", [frame, -1, frame, 2]);
    caption.textContent = describe(values[frame] ?? NaN);
  };
}

function choose(index) {
  clip = clips[index];
  [...byId("clips").children].forEach((button, k) => button.setAttribute("aria-pressed", k === index));
  byId("outcome").textContent = `${clip.outcome}.`;
  byId("strips").replaceChildren();
  const floor = tolerance / 30;
  const logarithmic = (error) => Math.log(error / floor) / Math.log((2 * reach) / floor);
  strips = [
    strip(clip.error, "test", logarithmic, tolerance,
      (error) => `Tip error: ${(1000 * error).toFixed(1)} mm (log scale; the tolerance is dashed)`),
    ...joints.map((name, j) => strip(clip.torque[j], "training", (torque) => 0.5 + torque / (2 * torqueLimit[j]), 0,
      (torque) => `Torque on ${name}: ${torque.toFixed(2)} of ±${torqueLimit[j]} N m`)),
  ];
  byId("waypoints").replaceChildren();
  for (const [cx, cy] of scaled(clip.waypoints.slice(1))) shape(byId("waypoints"), "circle", { cx, cy, r: 0.055 });
  byId("object").style.display = clip.object ? "" : "none";
  slider.max = clip.tip.length - 1;
  position = 0;
  draw();
}

function draw() {
  const frame = Math.min(Math.floor(position), clip.tip.length - 1);
  slider.value = frame;
  byId("time").textContent = `${((frame + 1) * clip.period).toFixed(2)} s`;
  byId("play").textContent = playing ? "Pause" : "Play";
  byId("links").setAttribute("points", scaled([[0, 0], clip.elbow[frame], clip.tip[frame]]));
  byId("path").setAttribute("points", scaled(clip.tip.slice(0, frame + 1)));
  const change = clip.changes.findLast((each) => each.frame <= frame);
  place("goal", change ? change.goal : clip.waypoints[0]);
  place("elbow", clip.elbow[frame]);
  place("tip", clip.tip[frame]);
  if (clip.object) place("object", clip.object[frame]);
  for (const show of strips) show(frame);
}

function tick(now) {
  if (playing) {
    position = (position + (now - (lastTime ?? now)) / 1000 / clip.period) % clip.tip.length;
    draw();
  }
  lastTime = now;
  requestAnimationFrame(tick);
}

clips.forEach(({ title }, index) => {
  const button = byId("clips").appendChild(document.createElement("button"));
  button.textContent = title;
  button.onclick = () => choose(index);
});
byId("play").onclick = () => { playing = !playing; draw(); };
slider.oninput = () => { playing = false; position = Number(slider.value); draw(); };
choose(0);
requestAnimationFrame(tick);
