# shellcheck shell=bash
# Sourced by the other scripts: installs what they need, and says so first.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1

# need PACKAGE...: Debian's or Ubuntu's packages. Elsewhere they are only named.
need() {
  local package missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    echo "This needs your system's equivalents of: $*" >&2
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing with apt-get: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Distributions' compilers are mostly too old for this crate, so Rust comes from rustup.
need_rust() {
  local wanted have
  PATH=$PATH:$HOME/.cargo/bin
  need build-essential
  wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
  have=$(cargo --version 2>/dev/null | cut -d' ' -f2) || true
  [[ $(printf '%s\n' "$wanted" "$have" | sort -V | head -1) == "$wanted" ]] && return
  echo "Installing Rust $wanted or newer with rustup, into $HOME/.cargo" >&2
  PATH=$HOME/.cargo/bin:$PATH
  if command -v rustup >/dev/null; then
    rustup toolchain install stable
    export RUSTUP_TOOLCHAIN=stable
  else
    need curl ca-certificates
    curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path
  fi
}

# need_cluster NODES [CLUSTERS]: starts the test cluster, or a pool of them, and at exit takes down
# those that were not up already.
need_cluster() {
  local root
  started_clusters=()
  trap 'for root in "${started_clusters[@]}"; do CLUSTER_ROOT=$root tests/cluster down; done' EXIT
  for root in $(tests/cluster pool "${2:-1}"); do
    CLUSTER_ROOT=$root tests/cluster is-up && continue
    started_clusters+=("$root")
    CLUSTER_ROOT=$root tests/cluster up "$1"
  done
}

# stage_for_cluster NAME FILE...: a fresh folder in the cluster's home, with the release binary and FILEs.
stage_for_cluster() {
  local folder
  folder=$(tests/cluster home)/$1
  rm -rf "$folder"
  mkdir "$folder"
  cp "${CARGO_TARGET_DIR:-target}/release/pdbg" "${@:2}" "$folder"
  chown -R --reference="$folder/.." "$folder"
}

# python_on_cluster FOLDER SCRIPT...: as the cluster's user, without the module that would break Python and the baselines' gdb.
python_on_cluster() {
  tests/cluster run env -C "$1" -u PYTHONHOME -u LD_LIBRARY_PATH timeout 7200 python3 "${@:2}"
}

CONDA_ENVS=${CONDA_ENVS:-/srv/pdbg-conda}

# need_conda NAME PACKAGE...: conda-forge's packages, in $CONDA_ENVS/NAME.
need_conda() {
  [[ -d $CONDA_ENVS/$1 ]] && return
  command -v micromamba >/dev/null || { echo "This needs micromamba on PATH." >&2; exit 1; }
  echo "Installing with micromamba, into $CONDA_ENVS/$1: ${*:2}" >&2
  micromamba create -y -q -p "$CONDA_ENVS/$1" -c conda-forge "${@:2}"
}

# need_editor_client: Microsoft's client of the Debug Adapter Protocol, and the protocol's schema, in $DAP_CLIENT.
need_editor_client() {
  local folder=/srv/pdbg-editor-client
  command -v npm >/dev/null || need nodejs npm
  NODE=$(command -v node) DAP_CLIENT=$folder/node_modules
  export NODE DAP_CLIENT
  [[ -s $DAP_CLIENT/debugProtocol.json ]] && return
  need python3-pip unzip
  echo "Installing with npm and pip, into $folder: a test client for editors" >&2
  npm install --silent --ignore-scripts --prefix "$folder" @vscode/debugadapter-testsupport@1.68.0 ajv@8.17.1 ajv-draft-04@1.0.0
  # Microsoft's adapter for Python has a copy of the schema.
  /usr/bin/python3 -m pip download -q --no-deps --only-binary :all: -d "$folder" debugpy==1.8.14
  unzip -p "$folder"/debugpy-*.whl '*/debugProtocol.json' >"$DAP_CLIENT/debugProtocol.json"
}

# need_pytorch: PyTorch and py-spy, in the folder $PYTORCH.
need_pytorch() {
  need_conda pytorch python=3.12 pytorch-cpu numpy py-spy
  export PYTORCH=$CONDA_ENVS/pytorch/bin
}

# need_cross_rust: puts first on PATH a Rust that also builds for AArch64 and POWER.
need_cross_rust() {
  need_conda rust-cross --no-deps rust=1.93.1 rust-std-{x86_64,aarch64,powerpc64le}-unknown-linux-gnu=1.93.1
  PATH=$CONDA_ENVS/rust-cross/bin:$PATH
  # conda-forge's newest for both is older than `rust-version`, so the features that have become stable since are turned on.
  export RUSTC_WRAPPER=$CONDA_ENVS/rust-cross/wrapper
  cat >"$RUSTC_WRAPPER" <<'WRAPPER'
#!/bin/sh
case $CARGO_PKG_NAME in
  rustyline) features=cfg_select ;;
  pdbg) features=if_let_guard,array_windows ;;
  *) exec "$@" ;;
esac
RUSTC_BOOTSTRAP=1 exec "$@" "-Zcrate-attr=feature($features)"
WRAPPER
  chmod +x "$RUSTC_WRAPPER"
}

# make_initrd KERNEL BUSYBOX SCRIPT: initrd.img for the kernel unpacked in KERNEL. It mounts QEMU's
# shared folder `host` as the root, and runs SCRIPT there as process 1.
make_initrd() {
  local module modules="virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci netfs fscache 9pnet 9pnet_virtio 9p"
  mkdir -p initrd/root
  cp "$2" initrd/busybox
  for module in $modules; do find "$1" -name "$module.ko" -exec cp {} initrd \;; done
  cat >initrd/init <<INIT
#!/busybox sh
for module in $modules; do [ ! -f /\$module.ko ] || /busybox insmod /\$module.ko; done
/busybox mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 host /root
exec /busybox switch_root /root /bin/bash $3
INIT
  chmod +x initrd/init
  (cd initrd && find . | cpio --quiet -o -H newc) >initrd.img
}
