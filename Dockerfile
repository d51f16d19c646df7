# go-sqlite3 needs a C compiler to build, and the C library to run.
FROM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN go build -trimpath -ldflags "-s -w -X main.version=${VERSION}" -o /slipway ./cmd/slipway

FROM debian:trixie-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /slipway /usr/local/bin/slipway
RUN install -d -o 65532 -g 65532 -m 0700 /var/lib/slipway
USER 65532:65532
ENV SLIPWAY_DATA_DIR=/var/lib/slipway SLIPWAY_LISTEN=:8080
VOLUME /var/lib/slipway
EXPOSE 8080
ENTRYPOINT ["slipway"]
CMD ["serve"]
