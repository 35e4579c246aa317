#!/bin/bash
# Uses what the first release documented. Prints each status, and each JSON answer, on a line.
step() { safe-sacctmgr "$@" --output json 2>/dev/null; echo "$?"; }
status() { "$@" >/dev/null 2>&1; echo "$?"; }

cat >"$SAFE_SACCTMGR_CONFIG" <<CONFIG
allow = ["partition-defaults"]
timeout = 100
controller_timeout = 30
CONFIG
printf 'User,Account,MaxTRES,MaxJobs\nada,chem,"cpu=8,gres/gpu:a100=1",\ncy,physics,,5\n' >limits.csv

step check limits.csv
step check modify user ada set MaxTRES=gres/gpu=A100:2
step apply limits.csv --dry-run --exit-code --allow untyped-gpu-escape
step apply limits.csv --allow untyped-gpu-escape </dev/null
step apply limits.csv --yes --reason autumn --allow untyped-gpu-escape
step apply limits.csv --dry-run --exit-code --allow untyped-gpu-escape
step -y modify account physics cluster=alpha set MaxTRES=cpu+=2 MaxWall=1-00:00:00
step -i --timeout 50 --color never modify qos normal set GrpTRES=mem=1.5T
step -y modify user nobody set MaxJobs=1
step -y modify user set MaxJobs=1
step -y add user dee account=chem cluster=alpha MaxJobs=0
printf 'modify user bo cluster=beta set GrpJobs=4\nmodify qos workgroup set MaxJobsPU=2\n' | step -y
step -y undo
step -y undo 99
step history 1
step limits user=cy account=physics
status safe-sacctmgr history
status safe-sacctmgr audit
status safe-sacctmgr completions zsh
status safe-sacctmgr -nP show qos
status safe-sacctmgr -i modify user ada set Fairshare=1
status safe-sacctmgr -i modify user nobody set Fairshare=2
