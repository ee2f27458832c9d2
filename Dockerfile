FROM python:3.13-slim AS build
RUN python -m venv /opt/podmuster
COPY . /source
RUN /opt/podmuster/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[agent]"

FROM python:3.13-slim
COPY --from=build /opt/podmuster /opt/podmuster
# The capability makes the NVIDIA runtime give a reservation pod the NVML library.
ENV PATH=/opt/podmuster/bin:$PATH NVIDIA_DRIVER_CAPABILITIES=utility
USER 10000:10000
ENTRYPOINT ["podmuster"]
