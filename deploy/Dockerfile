# From the top of a checkout: docker build -f deploy/Dockerfile -t tickwork .

ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends build-essential libmariadb-dev pkg-config
WORKDIR /src
COPY requirements.txt .
RUN python3 -m venv /opt/tickwork && /opt/tickwork/bin/pip install --no-cache-dir -r requirements.txt
COPY . .
RUN /opt/tickwork/bin/pip install --no-cache-dir --no-deps . && /opt/tickwork/bin/pip check

FROM ${BASE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends libmariadb3 \
    && rm -rf /var/lib/apt/lists/*
# Its home is not the data folder, which tasks may not enter.
RUN useradd --system --uid 10001 --create-home tickwork \
    && install -d -m 0700 -o tickwork /var/lib/tickwork
COPY --from=build /opt/tickwork /opt/tickwork
ENV PATH=/opt/tickwork/bin:$PATH TICKWORK_HOME=/var/lib/tickwork
USER tickwork
VOLUME /var/lib/tickwork
EXPOSE 8000
ENTRYPOINT ["tickwork"]
# With a name of its own, the node is the same in the next container, which has another host name.
CMD ["up", "--bind", "0.0.0.0:8000", "--name", "tickwork"]
