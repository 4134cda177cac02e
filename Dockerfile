FROM python:3.11-slim

RUN useradd --create-home --uid 10001 steplens && install -d -o steplens -m 700 /data

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY steplens /source/steplens
ARG EXTRAS=workers
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[${EXTRAS}]"

USER 10001
WORKDIR /home/steplens
# Beyond loopback the server starts only with a key, such as STEPLENS_OPERATOR_KEY.
ENV STEPLENS_DATA=/data STEPLENS_HOST=0.0.0.0
EXPOSE 4317 4318
ENTRYPOINT ["steplens"]
CMD ["serve"]
