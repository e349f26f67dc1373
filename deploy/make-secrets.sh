#!/bin/sh
# Write the passwords and the Kafka certificate that compose.yaml needs, beside it.
# Usage: deploy/make-secrets.sh HOST, the name by which your platform reaches this machine.
set -eu
host=${1:?Give the name by which your platform reaches this machine, such as localhost.}
cd "$(dirname "$0")"
if [ -e .env ]; then
    echo "deploy/.env is there already, and Postgres keeps its first password." >&2
    exit 1
fi
umask 077
mkdir -p secrets
case $host in *[!0-9.]*) name=DNS:$host ;; *) name=IP:$host ;; esac
openssl req -x509 -newkey rsa:3072 -nodes -days 825 -subj "/CN=$host" -addext "subjectAltName=$name" \
    -keyout secrets/kafka.pem -out secrets/kafka.crt 2>/dev/null
cat secrets/kafka.crt >> secrets/kafka.pem
chmod 644 secrets/kafka.pem  # Kafka's container has a user of its own. The folder keeps others out.
{
    echo "PUBLIC_HOST=$host"
    for each in POSTGRES PLATFORM GRAFANA; do echo "${each}_PASSWORD=$(openssl rand -hex 16)"; done
} > .env
echo "Wrote deploy/.env. Give your platform its PLATFORM_PASSWORD and deploy/secrets/kafka.crt."
