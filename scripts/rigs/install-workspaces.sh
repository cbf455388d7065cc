# shellcheck shell=bash
# A Docker engine with a registry, a one-node Kubernetes and an sshd, and the file systems of their images.
# Kubernetes comes from conda-forge, so this needs micromamba.

install_packages bash-static busybox-static containernetworking-plugins docker.io docker-registry iproute2 \
    mmdebstrap openssh-client openssh-server openssl socat
[ -x "$RIGS/kubernetes/bin/kubelet" ] ||
    micromamba create -q -y -p "$RIGS/kubernetes" -c conda-forge kubernetes-server kubernetes-node kubernetes-client etcd

# Runs a command that fills a folder, and packs that as images/NAME.tar, unless it is there already.
pack_image() {
    local archive=$RIGS/images/$1.tar root
    [ ! -e "$archive" ] || return 0
    mkdir -p "$RIGS/images"
    root=$(mktemp -d) && chmod 755 "$root"
    "${@:2}" "$root"
    tar -C "$root" -cf "$archive.part" . && mv "$archive.part" "$archive"
    rm -rf "$root"
}

debian_with_python() {
    mmdebstrap --quiet --variant=apt --include=python3,git,curl,procps bookworm "$1"
}

# Bash and busybox, and no C library at all.
without_libc() {
    mkdir -p "$1/bin" "$1/etc" "$1/root" && mkdir -m 1777 "$1/tmp"
    cp /bin/busybox "$1/bin/"
    for applet in $(busybox --list); do [ -e "$1/bin/$applet" ] || ln -s busybox "$1/bin/$applet"; done
    cp /bin/bash-static "$1/bin/bash"
}

# The same, with glibc 2.17 and a program that is linked against it.
with_old_glibc() {
    local packages=$RIGS/old-glibc
    [ -d "$packages" ] || micromamba create -q -y -p "$packages" -c conda-forge 'sysroot_linux-64=2.17'
    without_libc "$1"
    cp -a "$packages"/x86_64-conda-linux-gnu/sysroot/lib64/ "$1/lib64"
    cp "$packages"/x86_64-conda-linux-gnu/sysroot/usr/bin/getconf "$1/bin/getconf"
}

pack_image debian debian_with_python
pack_image bare without_libc
pack_image old with_old_glibc
