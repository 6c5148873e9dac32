#!/bin/sh
# ubox.sh COMMAND...: the same folder in a user and mount namespace, from a wrapper that does not fork.
export OMPI_MCA_btl=self,tcp
exec unshare -Um --map-current-user --keep-caps sh -c \
  'mount -t tmpfs none /var/tmp && mkdir /var/tmp/app && mount --bind image /var/tmp/app && cd /var/tmp/app && exec "$@"' sh "$@"
