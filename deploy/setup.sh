#!/bin/sh
# Makes the Redis password and both keys for docker-compose, in .env. Those that are already there are kept.
set -eu
cd "$(dirname "$0")/.."
umask 077
touch .env
for name in REDIS_PASSWORD SPEECHREAD_API_KEY SPEECHREAD_ADMIN_KEY; do
    if ! grep -q "^$name=." .env; then
        printf '\n%s=%s\n' "$name" "$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')" >> .env
    fi
done
echo "The keys are in $PWD/.env:"
grep '^SPEECHREAD_A.*_KEY=' .env
