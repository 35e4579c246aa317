#!/bin/bash
# Uses what the second release added to its docs. Prints each status, and each JSON answer, on a line.
step() { safe-sacctmgr "$@" --output json 2>/dev/null; echo "$?"; }
status() { "$@" >/dev/null 2>&1; echo "$?"; }
# Prints the text of sacctmgr that the link gives, as a JSON string.
link() { printf '"%s"\n' "$( (exec -a sacctmgr safe-sacctmgr "$@") 2>&1 | tr '\n' '|'; echo "${PIPESTATUS[0]}")"; }

export SAFE_SACCTMGR_NOW=2030-01-01T12:00Z
cat >"$SAFE_SACCTMGR_CONFIG" <<CONFIG
allow = ["partition-defaults"]
max_records = 50
controller_timeout = 30
CONFIG

step expire --yes
step -y --reason autumn add qos fast Priority=10 MaxTRESPU=gres/gpu=2
step -y add account lab parent=science cluster=alpha QOS=normal,fast DefaultQOS=normal
step -y add user dee account=lab cluster=alpha Fairshare=3
step -y modify account lab set Parent=physics
step -y modify user ada set QOS+=gpu_normal
link -i modify user dee set Fairshare=4
link -i add user dee account=lab cluster=alpha
link -i modify user dee set MaxTRES=gres/gpu=A100:2 | sed 's/^.*|/"/'
step -y delete user cy chem
step -y delete user cy account=chem

safe-sacctmgr export >site.cfg 2>/dev/null
step check site.cfg
step apply site.cfg --exact --prune --dry-run --exit-code
sed "/'dee'/d" site.cfg >fewer.cfg
step apply fewer.cfg --exact --prune --dry-run --exit-code
step apply fewer.cfg --exact --prune --yes
step undo --yes

step -y --until 2d modify account science cluster=alpha set GrpTRES=gres/gpu=16
step history temporary
step limits account=science
SAFE_SACCTMGR_NOW=2030-01-04T12:00Z step expire --yes
step -y --until 2030-01-20 modify user ada set MaxJobs=7
step history user=dee
step gpus
step limits job=99
status safe-sacctmgr audit
safe-sacctmgr export >site.cfg 2>/dev/null
