FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=0.0.0
RUN go build -buildvcs=false -ldflags "-s -w -X main.version=$VERSION" -o /tocsin ./cmd/tocsin
RUN packaging/notices >/NOTICES

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /tocsin /usr/local/bin/tocsin
COPY --from=build /NOTICES /usr/share/doc/tocsin/NOTICES
RUN useradd --system tocsin && install -d -o tocsin -m 750 /var/lib/tocsin
USER tocsin
# Listening beyond loopback needs TOCSIN_PASSWORD. TOCSIN_WEB=:8086 turns on the HTTP routes.
ENV TOCSIN_DATA=/var/lib/tocsin/data TOCSIN_LISTEN=0.0.0.0:5544
VOLUME /var/lib/tocsin
EXPOSE 5544 8086
ENTRYPOINT ["tocsin"]
CMD ["serve"]
