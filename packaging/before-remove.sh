#!/bin/sh
# Stops the timer. The journal and the group stay. dpkg says "remove" and rpm says 0 where this is no upgrade.
set -e
case $1 in remove | 0) ;; *) exit 0 ;; esac

if command -v systemctl >/dev/null; then
  systemctl --quiet disable safe-sacctmgr-expire.timer || true
  [ ! -d /run/systemd/system ] || systemctl stop safe-sacctmgr-expire.timer || true
fi
