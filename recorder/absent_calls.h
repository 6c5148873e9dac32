/* Takes back the calls that this MPI lacks. mpi4py tests weak symbols to learn which exist, and has found the wrappers. */

static void clear_slot(const struct dl_phdr_info *file, void **slot) {
  uintptr_t page_bytes = getpagesize(), page = (uintptr_t)slot & -page_bytes;
  int is_read_only = 0;
  for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; part++) {
    uintptr_t start = file->dlpi_addr + part->p_vaddr;
    if (part->p_type == PT_GNU_RELRO) is_read_only = page >= (start & -page_bytes) && page < ((start + part->p_memsz) & -page_bytes);
  }
  if (is_read_only && mprotect((void *)page, page_bytes, PROT_READ | PROT_WRITE)) return;
  *slot = 0;
  if (is_read_only) mprotect((void *)page, page_bytes, PROT_READ);
}

static int clear_absent_calls(struct dl_phdr_info *file, size_t size, void *caller) {
  uintptr_t entries[DT_RELAENT + 1] = {0};
  for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; part++) {
    const ElfW(Dyn) *entry = (void *)(file->dlpi_addr + part->p_vaddr);
    for (; part->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
      if (entry->d_tag <= DT_RELAENT) entries[entry->d_tag] = entry->d_un.d_val;
  }
  const ElfW(Rela) *slots = (void *)entries[DT_RELA];
  for (size_t index = 0; entries[DT_RELA] >= file->dlpi_addr && index < entries[DT_RELASZ] / sizeof *slots; index++) {
    const ElfW(Sym) *symbol = (ElfW(Sym) *)entries[DT_SYMTAB] + ELF64_R_SYM(slots[index].r_info);
    const char *name = (char *)entries[DT_STRTAB] + symbol->st_name;
    void **slot = (void **)(file->dlpi_addr + slots[index].r_offset);
    if (ELF64_ST_BIND(symbol->st_info) == STB_WEAK && symbol->st_shndx == SHN_UNDEF && !strncmp(name, "MPI_", 4) && *slot &&
        !find_symbol(name, caller))
      clear_slot(file, slot);
  }
  return 0;
}
