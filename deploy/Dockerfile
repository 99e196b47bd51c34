# Build from the repository's root:
#   docker build -f deploy/Dockerfile --build-arg VERSION=v1.2.3 -t belfry .
#   docker build -f deploy/Dockerfile --build-arg VERSION=v1.2.3 -t belfry-worker --target worker .

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY . .
ARG TARGETARCH
ARG VERSION
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /out/ \
    -ldflags "-s -w -X $(go list -m)/trigger-service/internal/cli.release=$VERSION" \
    ./trigger-service/cmd/belfry ./deploy/probe

# A base for "belfry work", which needs /bin/sh. Add your commands to it.
FROM alpine:3.22 AS worker
COPY --from=build /out/belfry /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/belfry", "work"]

FROM scratch AS node
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/belfry /out/probe /usr/local/bin/
USER 65532:65532
ENV BELFRY_LISTEN=:8470
EXPOSE 8470
HEALTHCHECK --interval=10s --timeout=5s --start-period=1m CMD ["/usr/local/bin/probe"]
ENTRYPOINT ["/usr/local/bin/belfry"]
CMD ["serve"]
