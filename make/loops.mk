.PHONY: test-loops

test-loops: build $(VENV)/has-dev ## Check the default kernels' inner loops for spills, and Arm's against llvm-mca
	$(BIN)/pytest -q -n auto tests/build/loops.py $(ARGS)
