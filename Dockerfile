FROM python:3.14-slim-trixie AS build
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN python -m venv /opt/recommender
ENV PATH=/opt/recommender/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY requirements.lock .
# The usual build of torch brings gigabytes of GPU libraries.
RUN pip install --no-deps --index-url "$TORCH_INDEX" "$(grep '^torch==' requirements.lock)" \
    && pip install --requirement requirements.lock
COPY . .
RUN pip install --constraint requirements.lock ".[postgres]"

FROM python:3.14-slim-trixie
COPY --from=build /opt/recommender /opt/recommender
RUN apt-get update && apt-get install -y --no-install-recommends wordnet-base && rm -rf /var/lib/apt/lists/*
RUN useradd --create-home --uid 10001 recommender && install -d -o recommender -m 700 /data
ENV PATH=/opt/recommender/bin:$PATH RECOMMENDER_DATA_DIR=/data RECOMMENDER_CACHE_DIR=/data/models
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 9090
HEALTHCHECK --start-period=1m \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9090/health')"]
ENTRYPOINT ["recommender"]
CMD ["serve", "--host", "0.0.0.0"]
