# fish completion for safe-sacctmgr. The program itself works out the offers.

function __safe_sacctmgr_offers
    set -l reply (command safe-sacctmgr __complete fish (commandline -cp | string collect) 2>/dev/null)
    if test "$reply[1]" = files
        __fish_complete_path (commandline -ct)
    end
    string join \n -- $reply[2..-1]
end

complete -c safe-sacctmgr -f -a '(__safe_sacctmgr_offers)'
complete -c sacctmgr -f -a '(__safe_sacctmgr_offers)'
