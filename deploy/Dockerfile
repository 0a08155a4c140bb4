# One image for the gateway and every worker. tests/deploy replays these steps, so keep to one line each.
FROM python:3.14.8-slim-trixie
ENV PATH=/opt/speechread/bin:$PATH
ENV NUMBA_CACHE_DIR=/var/cache/speechread
WORKDIR /usr/src/speechread
COPY pyproject.toml hatch_build.py constraints.txt README.md LICENSE NOTICE ./
COPY shared shared
COPY services services
RUN python -m venv /opt/speechread
RUN pip install --quiet --no-cache-dir --constraint constraints.txt .
RUN mkdir -p -m 1777 /models /var/cache/speechread
USER 10001:10001
# Compiles the loops now, so that a new worker is ready in a second.
RUN python -c "from speechread.warming import *; warm_sound(); warm_lips(); warm_search()"
CMD ["speechread", "--help"]
