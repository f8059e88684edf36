#!/bin/sh
# The mcpmessage command inside the container image.
set -eu

case "$MCPMESSAGE_DB" in
  http://* | https://*) ;;
  *)
    if [ "${MCPMESSAGE_DB#/data/}" = "$MCPMESSAGE_DB" ] || ! mountpoint -q /data; then
      echo "mcpmessage: $MCPMESSAGE_DB is not on a volume at /data, so a redeploy would lose the mail." \
        "Mount one, as in: docker run -v mcpmessage:/data ..., or set MCPMESSAGE_DB to a KV Connect URL." >&2
      exit 1
    fi
    ;;
esac

# Hosts mount volumes with different owners. Running as the owner can always write, and changes nobody's files.
if [ "$(id -u)" = 0 ] && [ ! -O /data ]; then
  exec setpriv --reuid "$(stat -c %u /data)" --regid "$(stat -c %g /data)" --clear-groups /app/mcpmessage "$@"
fi
exec /app/mcpmessage "$@"
