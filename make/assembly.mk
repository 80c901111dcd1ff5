# A variant's assembly. That of another architecture takes Debian's cross compiler, unless CC is set.
variant_isa = $(firstword $(subst _, ,$(lastword $(subst __, ,$*))))
isa_setting = $(shell sed -n 's/^set(UKERN_$1_$(variant_isa) \(.*\))/\1/p' generated/units/units.cmake)
MACHINE_x86 := x86_64
MACHINE_arm := aarch64
foreign_machine = $(filter-out $(subst arm64,aarch64,$(shell uname -m)),$(MACHINE_$(call isa_setting,ARCH)))
variant_cc = $(if $(and $(filter default,$(origin CC)),$(foreign_machine)),$(foreign_machine)-linux-gnu-gcc,$(CC))

uk_%.s: sources ## Write and show a variant's assembly
	@test -f generated/src/uk_$*.c || { echo 'uk_$* is not a variant; `ukern list` shows them' >&2; exit 2; }
	$(variant_cc) -std=gnu11 -O2 -ffp-contract=off -fno-asynchronous-unwind-tables $(call isa_setting,FLAGS) -S generated/src/uk_$*.c -o $@
	@cat $@
