//! What is known about programs.
//!
//! An entry is a program, then its first operands and any options. `|` separates choices, `*` is any operand,
//! and commas separate entries.

use ironhand_events::Risk;

use crate::place::Access;

pub(super) const READERS: &str = "ls|cat|tac|head|tail|wc|nl|cut|tr|sort|uniq|comm|join|paste|column|fold|fmt|rev, \
    grep|egrep|fgrep|rg|ag|fd|tree|diff|cmp|sed|awk|gawk|mawk|jq|yq|od|xxd|hexdump|strings|base64|less|more|zcat, \
    echo|printf|pwd|test|[|seq|expr|bc|sleep|yes|date|cal|basename|dirname|realpath|readlink|stat|file|du|df, \
    which|whereis|type|whoami|id|groups|uname|hostname|nproc|free|uptime|ps|pgrep|jobs|lsof|ss|printenv|locale, \
    md5sum|sha1sum|sha256sum|sha512sum|cksum|nm|objdump|readelf|man|help|clear|tokei|cloc|json.tool, \
    git status|diff|log|show|blame|grep|shortlog|describe|reflog|rev-parse|rev-list|ls-files|ls-tree|ls-remote, \
    git cat-file|merge-base|show-ref|for-each-ref|diff-tree|name-rev|check-ignore|count-objects|version|help, \
    git stash|worktree list|show, cargo tree|metadata|search, go version|list|doc|env, pip list|show|freeze|check, \
    npm|pnpm|yarn ls|list|view|info|outdated|why, docker|podman ps|images|logs|version, \
    gh pr|issue|run|repo|release view|list|diff|status|checks";

/// They do a project's ordinary work, which includes running its own code.
pub(super) const BUILDERS: &str = "make|ninja|cmake|ctest|meson|mvn|mvnw|gradle|gradlew|gcc|g++|cc|c++|clang|clang++, \
    rustc|rustfmt|gofmt|javac|tsc|eslint|prettier|biome|jest|vitest|mocha|vite|playwright|shellcheck|clang-format, \
    pytest|unittest|doctest|tox|nox|coverage|ruff|black|isort|flake8|pylint|mypy|pyright|venv|py_compile|compileall, \
    rspec|rubocop|rake|phpunit|golangci-lint|tar|zip|unzip|patch|mktemp|curl|wget|dd|kill, \
    cargo build|b|check|c|test|t|nextest|bench|run|r|clippy|fmt|fix|doc|clean|add|remove|update|fetch|init|new, \
    go build|test|vet|fmt|run|mod|get|generate, dotnet|swift|mix|zig build|test|run|restore|format|compile, \
    npm|pnpm|yarn|bun test|t|install|i|ci|add|remove|uninstall|update|start|build|lint|audit|init, \
    npm|pnpm|yarn|bun run *, uv|poetry sync|lock|add|remove|install|venv|build, bundle|composer install|update, \
    git add|commit|checkout|switch|restore|branch|tag|merge|rebase|cherry-pick|revert|reset|stash|apply|am|mv|rm, \
    git fetch|pull|clone|init|remote|config|worktree|submodule|bisect|format-patch|clean";

pub(super) const WITH_SUBCOMMANDS: &str = "git gh glab cargo go npm pnpm yarn bun deno pip uv poetry gem bundle composer \
    docker podman kubectl helm terraform tofu pulumi dotnet swift mix zig twine aws gcloud az";

/// They may read all that is beneath a folder.
pub(super) const SEARCHERS: &str = "grep egrep fgrep rg ag tar zip cp rsync";

pub(super) const HAZARDS: &[(Risk, &str, &str)] = &[
    (
        Risk::High,
        "publishes, or changes something on a server",
        "git push|send-email|send-pack, npm|pnpm|yarn|bun publish|unpublish|deprecate|owner|dist-tag, yarn npm publish, \
         cargo publish|yank|owner, uv|poetry|flit|hatch|deno|mix publish, twine upload, gem push|yank, dotnet nuget push, \
         docker|podman|helm push, mvn|mvnw deploy, mvn|mvnw * deploy, gradle|gradlew publish, \
         make|rake deploy|publish|release, npm|pnpm|yarn|bun run deploy|publish|release, pnpm|yarn|bun deploy|release, \
         fly|flyctl|vercel|netlify|wrangler|firebase|serverless|cdk deploy|publish|destroy, vercel --prod, \
         gh|glab * create|merge|close|delete|edit|comment|review|upload|set|run|fork|archive|sync, \
         gh|glab api -X|--method|-f|-F|--field|--raw-field|--input, terraform|tofu|pulumi apply|destroy|up, \
         kubectl apply|create|delete|edit|patch|replace|scale|drain|exec|rollout, helm install|upgrade|uninstall|rollback",
    ),
    (
        Risk::High,
        "overwrites or deletes what is published",
        "git push -f|--force|--force-with-lease|-d|--delete|--mirror|--prune",
    ),
    (
        Risk::High,
        "destroys what a rewind may not bring back",
        "git reset --hard, git clean -f|--force, git checkout|switch -f|--force|--discard-changes, git branch -D|-M, \
         git branch -f|--force, git checkout -B, git switch -C|--force-create, \
         git stash drop|clear, git reflog expire|delete, git gc --prune, git update-ref, \
         git prune|filter-branch|filter-repo, git worktree remove -f|--force, dropdb, docker|podman rm|rmi, \
         docker|podman * prune|rm",
    ),
    (
        Risk::High,
        "reaches another machine",
        "ssh|scp|sftp|ftp|telnet|nc|ncat|netcat|socat|mail|sendmail|rclone",
    ),
    (
        Risk::High,
        "changes the system or your account",
        "su|chroot|mount|umount|mkfs|mkfs.ext4|mkfs.xfs|mkfs.vfat|fdisk|parted|wipefs|shutdown|reboot|halt|poweroff, \
         crontab|useradd|userdel|usermod|passwd|iptables|nft, systemctl start|stop|restart|enable|disable|mask, \
         apt|apt-get|dnf|yum|apk|brew|snap install|add|remove|purge|uninstall|upgrade, date -s|--set, \
         npm|pnpm|yarn|bun -g|--global, git config * * --global|--system, go env -w, make install",
    ),
    (
        Risk::High,
        "prints credentials",
        "gh auth token, git credential, gcloud auth print-access-token, aws configure get|export-credentials, \
         security find-generic-password|find-internet-password, gpg --export-secret-keys",
    ),
    (
        Risk::Unknown,
        "has an option that runs other code",
        "rg --pre|--hostname-bin, fd -x|-X|--exec|--exec-batch, sort --compress-program, man -P|--pager, \
         sed|awk|gawk|mawk -f|--file, awk|gawk -i|-l, zip -TT|--unzip-command, rsync -e|--rsh, curl -K|--config, \
         tar -I|--to-command|--use-compress-program|--checkpoint-action, wget -e|--execute|-i|--input-file, \
         git rebase -x|--exec, git bisect run, git submodule foreach, git grep -O|--open-files-in-pager, \
         git --upload-pack|--receive-pack|--ext-diff, git clone -c|--config|-u|--template, go -exec|-toolexec, \
         cargo --config, make --eval",
    ),
    (Risk::Unknown, "changes what later commands mean", "hash -p, enable"),
    (Risk::Unknown, "runs other commands", "parallel|script|tmux|screen|at|coproc|unshare|nsenter"),
    (Risk::Unknown, "acts on a cloud account", "aws|gcloud|az|gsutil *"),
];

pub(super) enum Operands {
    All,
    /// All but the target.
    Sources,
    /// The last, unless an option names it.
    Target,
    AfterFirst,
    /// All but the first, unless an option gives the script.
    AfterScript,
}

pub(super) const FILE_OPERANDS: &[(&str, Operands, Access)] = &[
    ("rm|rmdir|unlink|shred", Operands::All, Access::Delete),
    ("mv, rsync --remove-source-files", Operands::Sources, Access::Delete),
    ("rsync --delete", Operands::Target, Access::Delete),
    ("cp|mv|install|rsync", Operands::Target, Access::Write),
    // What a link leads to can be written through it.
    ("mkdir|touch|tee|truncate|ln|gzip|gunzip|bzip2|xz, install -d", Operands::All, Access::Write),
    ("chmod|chown|chgrp|uniq|xxd, git clone", Operands::AfterFirst, Access::Write),
    ("sed|yq -i|--in-place|--inplace", Operands::AfterScript, Access::Write),
    (
        "rustfmt|black|isort|venv, gofmt -w, prettier -w|--write, clang-format -i, git init",
        Operands::All,
        Access::Write,
    ),
];

pub(super) const OUTPUT_OPTIONS: &[(&str, &str)] = &[
    ("sort|tree|curl|patch|go|rustc|gcc|g++|cc|c++|clang|clang++", "-o|--output|--output-dir"),
    ("curl", "-D|-c|--dump-header|--cookie-jar"),
    ("wget", "-O|-o|-P|--output-document|--directory-prefix"),
    ("git", "--output"),
    ("cp|mv|install|ln", "-t|--target-directory"),
    ("tar -c|-r|-u|--create", "-f|--file"),
    ("tar -x|--extract, tar xf|xzf|xvf|xzvf|xvzf|xjf|xJf", "-C|--directory"),
    ("unzip", "-d"),
    ("cargo", "--target-dir|--manifest-path"),
];

pub(super) const DIRECTORY_OPTIONS: &[(&str, &str)] = &[
    ("git|make|ninja|go|cargo|pnpm", "-C|--directory|--dir"),
    ("npm|yarn|bun", "--prefix|--cwd"),
    ("patch", "-d|--directory"),
];

/// The rest of their words is a command.
pub(super) const WRAPPERS: &str = "env|command|builtin|exec|time|nohup|nice|ionice|setsid|stdbuf|xargs|watch|busybox, \
    sudo|doas|pkexec|strace|xvfb-run|npx|bunx|uvx, timeout|flock|taskset *, uv|poetry|pipenv|pdm run, \
    bundle|npm|pnpm|yarn exec";

/// With the options that give them code.
pub(super) const INTERPRETERS: &[(&str, &str)] = &[
    ("sh bash dash zsh ksh source .", "-c"),
    ("python fish", "-c"),
    ("node", "-e|-p|--eval|--print"),
    ("perl ruby lua", "-e|-E"),
    ("php", "-r"),
];

/// Options that take the next word, where mistaking it for an operand would matter.
pub(super) const VALUED: &[(&str, &str)] = &[
    ("git", "-C -c -m --git-dir --work-tree --namespace --config-env --output --depth --branch"),
    ("cargo", "-C -Z --color --config --target-dir --manifest-path"),
    ("go", "-C -o -exec -toolexec"),
    ("npm pnpm yarn bun", "-C --dir --prefix --cwd --filter --workspace --registry"),
    ("npx bunx uvx uv", "-p --package --python --with --from --directory --project --extra --group"),
    ("docker podman kubectl helm gh", "-H -n -R --host --context --namespace --kubeconfig --repo"),
    ("make ninja", "-C -f --directory"),
    ("env", "-u -C -S --unset --chdir --split-string"),
    ("sudo doas", "-u -g -p -D --user --group --chdir"),
    ("timeout", "-s -k --signal --kill-after"),
    ("nice ionice watch", "-n -c --adjustment --interval"),
    ("time stdbuf strace", "-o -e -i -p --output --format"),
    ("flock", "-w -E -c --timeout --command"),
    ("exec", "-a"),
    ("xargs", "-I -n -P -L -d -a -s -E --max-args --max-procs --delimiter --arg-file"),
    ("sh bash dash zsh ksh", "-o -O --rcfile"),
    ("python fish", "-c -m -W -X"),
    ("node", "-e -p -r --eval --print --require --import"),
    ("perl ruby lua", "-e -E -I -M"),
    ("php", "-r"),
    ("sed", "-e -f --expression --file"),
    ("awk gawk mawk", "-F -v -f -e"),
    ("grep egrep fgrep rg ag", "-e -f -g -t -A -B -C -m --regexp --glob --include --exclude --exclude-dir"),
    ("sort tree rustc gcc g++ cc c++ clang clang++", "-o --output"),
    ("patch", "-d -o --directory --output"),
    ("unzip", "-d"),
    ("uniq truncate", "-f -s -w"),
    ("xxd", "-c -g -l -s"),
    ("cp mv ln install mkdir", "-t -m --target-directory"),
    ("tar", "-f -C --file --directory --exclude"),
    ("rsync", "-e --exclude"),
    (
        "curl",
        "-o -d -F -T -X -H -u -A -b -c -D -e -m -w -K --output --output-dir --data --data-raw --data-binary --json \
         --data-urlencode --form --upload-file --request --header --user --url --max-time --retry --write-out \
         --connect-timeout --dump-header --cookie-jar",
    ),
    ("wget", "-O -o -P --output-document --directory-prefix --header --method --post-data --post-file"),
];

/// Variables that make other programs load code, or change where they look.
pub(super) const CODE_VARIABLES: &str = "PATH HOME TMPDIR PWD CDPATH ENV BASH_ENV SHELL SHELLOPTS GLOBIGNORE PS0 PS1 PS4 \
    PROMPT_COMMAND LD_* DYLD_* *PAGER *EDITOR VISUAL BROWSER *_ASKPASS LESSOPEN GIT_SSH* GIT_CONFIG* GIT_DIR \
    GIT_WORK_TREE GIT_EXEC_PATH GIT_EXTERNAL_DIFF GIT_PROXY_COMMAND NODE_OPTIONS PYTHONSTARTUP PYTHONHOME PERL5OPT \
    RUBYOPT JAVA_TOOL_OPTIONS RUSTC RUSTC_*WRAPPER CARGO_*_RUNNER RIPGREP_CONFIG_PATH TAR_OPTIONS";

pub(super) fn is_among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|known| known == name)
}

pub(super) fn lookup(table: &[(&str, &'static str)], program: &str) -> Option<&'static str> {
    table.iter().find(|(programs, _)| is_among(programs, program)).map(|(_, value)| *value)
}
