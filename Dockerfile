FROM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /rollupd ./cmd/rollupd

# Debian follows IANA's releases of the time zone rules within days.
FROM debian:stable-slim AS zones
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends tzdata

# Alpine brings root certificates for webhooks and the stores.
FROM alpine:3.22
RUN addgroup -g 10001 rollupd && adduser -D -H -u 10001 -G rollupd rollupd \
    && install -d -o rollupd -g rollupd -m 700 /data
COPY --from=zones /usr/share/zoneinfo /usr/share/zoneinfo
COPY --from=build /rollupd /usr/local/bin/rollupd
USER 10001:10001
WORKDIR /data
# Beyond loopback the server needs a key: set ROLLUPD_ADMIN_KEY.
ENV ROLLUPD_LISTEN=0.0.0.0:8080 ROLLUPD_DATA=/data
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=3s --start-period=30s \
    CMD ["rollupd", "ready"]
ENTRYPOINT ["rollupd"]
CMD ["serve"]
