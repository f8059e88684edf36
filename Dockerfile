ARG DENO_VERSION=2.9.10

FROM denoland/deno:${DENO_VERSION} AS build
WORKDIR /src
COPY . .
RUN deno task build

FROM denoland/deno:${DENO_VERSION}
COPY --from=build /src/dist/package /app
COPY scripts/container.sh /usr/local/bin/mcpmessage
# A new named volume takes its owner from this directory. There is no VOLUME line: an anonymous volume would pass the
# check at start-up, and still be left behind by the next deployment.
RUN chmod 755 /usr/local/bin/mcpmessage && install -d -o deno -g deno -m 700 /data
ENV MCPMESSAGE_DB=/data/mail.kv HOME=/tmp DENO_DIR=/tmp/deno DENO_NO_UPDATE_CHECK=1
EXPOSE 8000
ENTRYPOINT ["/usr/local/bin/mcpmessage"]
CMD ["--transport", "http", "--host", "0.0.0.0"]
