#!/bin/sh
# Gives the admins of this host one journal, and starts the timer that ends their temporary changes.
set -e
folder=/var/lib/safe-sacctmgr

getent group safe-sacctmgr >/dev/null || groupadd --system safe-sacctmgr
# A folder that exists keeps its group and its readers, so that no portal is locked out.
[ -d $folder ] || install -d -m 770 -g safe-sacctmgr $folder
chmod g+rwxs,+t $folder

# A timer that the admin has masked stays off.
if command -v systemctl >/dev/null && systemctl --quiet enable safe-sacctmgr-expire.timer && [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  systemctl start safe-sacctmgr-expire.timer || true
fi

# This takes in root's private journal, tells what root has yet to confirm, and lets --until work at once.
# Its failure must not fail the install, since the timer tries again.
env -u XDG_STATE_HOME HOME="$(getent passwd 0 | cut -d: -f6)" safe-sacctmgr expire --yes -Q || true
