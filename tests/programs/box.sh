#!/bin/sh
# box.sh COMMAND...: a container with its own process numbers, which has ./image as /var/tmp/app.
# The wrapper is compiled, and forks.
exec bwrap --dev-bind / / --tmpfs /var/tmp --bind "$PWD/image" /var/tmp/app --chdir /var/tmp/app \
  --unshare-pid --proc /proc --setenv OMPI_MCA_btl self,tcp "$@"
