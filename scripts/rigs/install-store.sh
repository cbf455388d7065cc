# shellcheck shell=bash
# A real database and a real bucket, which each test starts with services/postgres and services/minio. This needs micromamba.

install_packages curl openssl postgresql tzdata
export IRONHAND_MINIO=$RIGS/minio
[ -x "$IRONHAND_MINIO/bin/minio" ] || micromamba create -q -y -p "$IRONHAND_MINIO" -c conda-forge minio-server
