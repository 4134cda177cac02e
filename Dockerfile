# wordllama has no wheel for this Python, and only the full image has a compiler.
FROM python:3.15 AS build

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY steplens /source/steplens
ARG EXTRAS=workers
RUN python -m venv /opt/steplens && /opt/steplens/bin/pip install --constraint /source/constraints.txt "/source[${EXTRAS}]"

FROM python:3.15-slim

RUN useradd --create-home --uid 10001 steplens && install -d -o steplens -m 700 /data
COPY --from=build /opt/steplens /opt/steplens
ENV PATH=/opt/steplens/bin:$PATH

USER 10001
WORKDIR /home/steplens
# Beyond loopback the server starts only with a key, such as STEPLENS_OPERATOR_KEY.
ENV STEPLENS_DATA=/data STEPLENS_HOST=0.0.0.0
EXPOSE 4317 4318
ENTRYPOINT ["steplens"]
CMD ["serve"]
