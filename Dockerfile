FROM python:3.13-slim AS build
RUN python -m venv /opt/podmuster
COPY . /source
RUN /opt/podmuster/bin/pip install --no-cache-dir --no-compile --constraint /source/constraints.txt "/source[agent]"
# A pod's root is read-only, so whatever has no bytecode is compiled at every start. The kubernetes package is left out:
# its bytecode takes over 40 MB, and a daemon in a pod never imports it. pip stays, for images that add plugins.
RUN python -m compileall -q -x '/site-packages/kubernetes/' /opt/podmuster/lib

FROM python:3.13-slim
COPY --from=build /opt/podmuster /opt/podmuster
# The capability makes the NVIDIA runtime give a reservation pod the NVML library.
ENV PATH=/opt/podmuster/bin:$PATH NVIDIA_DRIVER_CAPABILITIES=utility
# The base has no bytecode either. The help imports every command, which writes it for the standard modules in use.
RUN podmuster --help >/dev/null
USER 10000:10000
ENTRYPOINT ["podmuster"]
