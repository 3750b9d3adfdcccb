PYTHON ?= python3

.PHONY: demo test quick lint docs

demo test quick lint docs:
	$(PYTHON) tasks.py $@
