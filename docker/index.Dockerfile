# The index's web server. Mount the folder at /srv/index and a password file at /srv/htpasswd,
# and put TLS in front of it. See docs/index.md.
ARG BASE=debian:bookworm-slim
FROM ${BASE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends nginx \
    && rm -rf /var/lib/apt/lists/* \
    && ln -s /tmp /srv/tmp \
    && echo 'listen 8080;' > /srv/listen.conf
COPY index.nginx.conf /srv/nginx.conf
USER 65534:65534
EXPOSE 8080
STOPSIGNAL SIGQUIT
CMD ["/usr/sbin/nginx", "-p", "/srv", "-c", "/srv/nginx.conf", "-e", "stderr"]
