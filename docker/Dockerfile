# docker build -t sim2arm -f docker/Dockerfile .   (from the repository's root)
# docker run --rm sim2arm                           runs the tests, the launch tests included
FROM ros:jazzy

# PyBullet has no wheel for Python 3.12, so it is compiled.
RUN apt-get update \
 && apt-get install -y --no-install-recommends build-essential python3-dev python3-venv \
 && rm -rf /var/lib/apt/lists/*

WORKDIR /sim2arm
COPY . .
RUN make .venv/.dev

CMD ["make", "test"]
