# The image for `kubectl aclctl manifest cronjob --image IMAGE`.
FROM rust:1.95-alpine AS build
RUN apk add --no-cache ca-certificates musl-dev
WORKDIR /source
COPY . .
# Alpine's target is musl, which Rust links statically.
RUN cargo build --locked --release
# The roots serve a kubeconfig that names no CA; the tunnels' sockets need /tmp.
RUN install -D target/release/kubectl-aclctl /image/usr/local/bin/kubectl-aclctl \
 && install -D -m 644 LICENSE /image/usr/share/licenses/kubectl-aclctl/LICENSE \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -d -m 1777 /image/tmp

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["kubectl-aclctl"]
