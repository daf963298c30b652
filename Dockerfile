# For `serve` and `predict`. docs/server.md has the commands.
FROM python:3.14-slim

COPY . /app
RUN PIP_NO_CACHE_DIR=1 /app/run_modelzoo.sh serve --help && install -d -o nobody /data

# The C compiler and the cache need a home that any user can write to.
ENV PATH=/app/.venv/bin:$PATH HOME=/tmp
USER nobody
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["modelzoo"]
CMD ["serve", "/data", "--host", "0.0.0.0", "--database", "/data/predictions.sqlite"]
