#!/bin/sh
# Runs inside new namespaces: brings up loopback and hides /tmp, where other clients keep their sockets.
# Usage: isolate.sh STAGE KEPT_DIRECTORY... -- COMMAND...
set -eu
ip link set lo up
stage=$1
shift
mount -t tmpfs tmpfs "$stage"
while [ "$1" != -- ]; do
  case $1 in
    /tmp/*) mkdir -p "$stage${1#/tmp}" && mount --bind "$1" "$stage${1#/tmp}" ;;
  esac
  shift
done
shift
# A move leaves no hidden mount behind, on which Codex's sandbox would fail.
mount --move "$stage" /tmp
"$@"
