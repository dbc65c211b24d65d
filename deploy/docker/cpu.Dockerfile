# From the repository's root: docker build -f deploy/docker/cpu.Dockerfile -t antiphon:cpu .
FROM python:3.11-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/antiphon \
    && /opt/antiphon/bin/pip install --no-cache-dir \
        --constraint /source/requirements/dev.txt "/source[riva]"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/antiphon /opt/antiphon
RUN useradd --uid 10001 --create-home antiphon \
    && install --directory --owner antiphon /var/cache/antiphon
# Downloaded models and what is derived from them. Mount a volume there to keep them.
ENV ANTIPHON_CACHE=/var/cache/antiphon \
    HF_HOME=/var/cache/antiphon/huggingface \
    ANTIPHON_LOG_FORMAT=json \
    PATH=/opt/antiphon/bin:$PATH
USER 10001
EXPOSE 50051 8000 10300
ENTRYPOINT ["antiphon"]
# This refuses to start without tokens or mutual TLS.
CMD ["serve", "--listen", "0.0.0.0:50051", "--http", "0.0.0.0:8000"]
