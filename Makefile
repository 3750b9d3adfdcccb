PYTHON ?= python3

.PHONY: demo test quick lint

demo test quick lint:
	$(PYTHON) tasks.py $@
