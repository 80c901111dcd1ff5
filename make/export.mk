# Exports on other machines. docs/testing.md describes the targets.
.PHONY: test-export test-wasm

test-export: build $(VENV)/has-portable ## Run exports under qemu, in Node and in Chromium, and cross-compile them
	$(BIN)/pytest -q tests/export --ignore tests/export/test_wasm_variants.py $(ARGS)

test-wasm: build ## Run the property tests of every wasm variant, and of every operator on them, under Node
	$(BIN)/pytest -q tests/export/test_wasm_variants.py $(ARGS)
