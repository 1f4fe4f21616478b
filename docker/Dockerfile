# One image for every part, so that the driver and its workers run the same source.
# From the repository's root: docker build -f docker/Dockerfile -t harmon .
FROM python:3.14-slim-bookworm AS build
# Debian's Python 3.11 serves antspyx and PyRadiomics, which is compiled from source.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev python3.11-dev \
    && pip install --no-cache-dir uv==0.14.1
ENV UV_PROJECT_ENVIRONMENT=/opt/harmon UV_PYTHON_DOWNLOADS=never HARMON_ENVIRONMENTS=/opt/harmon/environments
WORKDIR /source
COPY pyproject.toml uv.lock README.md LICENSE ./
RUN uv sync --locked --no-dev --extra services --no-install-project
COPY harmon harmon
COPY tasks tasks
COPY flows flows
RUN uv sync --locked --no-dev --extra services --no-editable
# antspyx has no build for Linux on ARM.
RUN /opt/harmon/bin/harmon install pyradiomics \
    && if [ "$(uname -m)" = x86_64 ]; then /opt/harmon/bin/harmon install antspyx; fi

FROM python:3.14-slim-bookworm
RUN apt-get update && apt-get install -y --no-install-recommends python3.11 && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 harmon \
    && install -d -o harmon -g harmon /state /tls /results
COPY --from=build /opt/harmon /opt/harmon
# Prefect and MLflow report usage to their makers unless told not to.
ENV PATH=/opt/harmon/bin:$PATH \
    HARMON_ENVIRONMENTS=/opt/harmon/environments \
    DO_NOT_TRACK=1 \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS=false \
    PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT=false
USER 1000
WORKDIR /state
CMD ["harmon", "--help"]
