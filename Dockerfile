# The server's image. Commands run in other images, so it has only git, for forges.
ARG BASE=debian:bookworm-slim

FROM $BASE AS runtime
ARG PACKAGES="ca-certificates git tzdata"
RUN if [ -n "$PACKAGES" ]; then \
        apt-get update && apt-get install -y --no-install-recommends $PACKAGES && rm -rf /var/lib/apt/lists/*; \
    fi \
    && useradd --uid 10001 --user-group --create-home ironhand \
    && install -d -o ironhand -g ironhand /var/lib/ironhand /var/lib/ironhand/projects
ENV IRONHAND_HOME=/var/lib/ironhand/home
USER 10001:10001
WORKDIR /var/lib/ironhand
EXPOSE 8000
ENTRYPOINT ["ironhand"]
CMD ["serve", "--host", "0.0.0.0", "--root", "projects"]

FROM node:22-bookworm-slim AS web
COPY . /source
WORKDIR /source/web
RUN npm ci && npm run build

FROM rust:1.95-bookworm AS build
COPY . /source
COPY --from=web /source/web/dist /web
WORKDIR /source
# A server starts once and faces a network, so it gets random addresses.
RUN IRONHAND_WEB=/web IRONHAND_PIE=1 cargo build --locked --release --package ironhand

FROM runtime
COPY --from=build /source/target/release/ironhand /usr/local/bin/
