# The one image for `facesift screen`, `watch` and `serve`, and every Ray node. From the project's root:
#   docker build -f deploy/Dockerfile -t facesift:0.3.0 .
ARG BASE=python:3.11.16-slim-trixie

FROM ${BASE} AS build
RUN pip install --no-cache-dir uv==0.14.0
ENV UV_PROJECT_ENVIRONMENT=/opt/facesift UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
WORKDIR /src
# Dependencies first, so that a change of code does not download them again.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --extra cluster --no-install-project
COPY LICENSE NOTICE README.md ./
COPY pipeline pipeline
COPY training training
RUN uv sync --frozen --no-dev --extra cluster --no-editable

FROM ${BASE}
RUN useradd --uid 1000 --no-create-home facesift && mkdir /home/facesift
COPY --from=build /opt/facesift /opt/facesift
# HOME and USER are stated so that the image also runs under an id that has no account.
ENV PATH=/opt/facesift/bin:$PATH \
    HOME=/home/facesift \
    USER=facesift \
    PYTHONUNBUFFERED=1 \
    OMP_NUM_THREADS=1 \
    OPENBLAS_NUM_THREADS=1 \
    ORT_DISABLE_TELEMETRY=1 \
    RAY_USAGE_STATS_ENABLED=0
USER 1000:1000
# Ray's workers import from the working directory, so it is one that nobody can write to.
WORKDIR /home/facesift
ENTRYPOINT ["facesift"]
CMD ["--help"]
