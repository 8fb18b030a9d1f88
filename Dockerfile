FROM python:3.13-slim AS build
# "[replay]" adds the simulators, which `c3bandit demo` needs.
ARG EXTRAS=""
COPY . /source
RUN python -m venv /opt/c3bandit && /opt/c3bandit/bin/pip install --no-cache-dir "/source${EXTRAS}"

FROM python:3.13-slim
RUN useradd --create-home --uid 10001 c3bandit
COPY --from=build /opt/c3bandit /opt/c3bandit
USER 10001
WORKDIR /home/c3bandit
# The cache is named, so that it is found under any user id.
ENV PATH=/opt/c3bandit/bin:$PATH C3BANDIT_HOST=0.0.0.0 XDG_CACHE_HOME=/home/c3bandit/.cache
# Compile the numerical kernels now, not at each start.
RUN python -c "from c3bandit.server.process.kernels import load_kernels; load_kernels()" \
    && chmod -R a+rX /home/c3bandit
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=120s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["c3bandit"]
CMD ["serve"]
