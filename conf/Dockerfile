# From the project's root: docker build -f conf/Dockerfile -t rdbkit .
# Then: docker run --rm -u "$(id -u)" -v "$PWD:/data" rdbkit rct -f count -s dump.rdb
FROM debian:12-slim AS build
# Debian 12 has neither GCC 16 nor CMake 4.4, so they come from conda-forge. --no-deps leaves out conda's
# sysroot, and --sysroot=/ selects Debian's glibc and libraries instead. conda's specs file would
# put /opt/gcc/lib into the programs' RPATH.
COPY --from=mambaorg/micromamba:latest /bin/micromamba /usr/local/bin/
RUN apt-get update && apt-get install -y --no-install-recommends binutils ca-certificates libc6-dev \
 && platform=linux-$(uname -m | sed s/x86_64/64/) \
 && micromamba create -qy -p /opt/cmake --override-channels -c conda-forge cmake=4.4 \
 && micromamba create -qy -p /opt/gcc --override-channels -c conda-forge --no-deps \
      "gcc_impl_$platform=16" "gxx_impl_$platform=16" "libgcc-devel_$platform=16" "libstdcxx-devel_$platform=16" \
      "binutils_impl_$platform" "ld_impl_$platform" libgcc=16 libstdcxx=16 \
 && rm /opt/gcc/lib/gcc/*/*/specs \
 && ln -s /opt/cmake/bin/cmake /opt/cmake/bin/cpack /usr/local/bin/ \
 && for name in gcc g++; do \
      printf '#!/bin/sh\nexec /opt/gcc/bin/%s-conda-linux-gnu-%s --sysroot=/ "$@"\n' "$(uname -m)" $name \
        > /usr/local/bin/$name && chmod +x /usr/local/bin/$name; \
    done
ENV CC=gcc CXX=g++
COPY . /src
RUN /src/scripts/package

FROM debian:12-slim
COPY --from=build /src/build/packages/*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates tzdata /tmp/*.deb \
 && rm -rf /tmp/*.deb /var/lib/apt/lists/* \
 && useradd --system --uid 999 rdbkit && install -d -o rdbkit /data
# The usual PATH would find tar's /usr/sbin/rmt first.
ENV PATH=/usr/local/bin:/usr/bin
USER rdbkit
WORKDIR /data
CMD ["rct", "-h"]
