# Needs GENERATOR and HALIDE. Run it from an empty folder.
here := $(dir $(lastword $(MAKEFILE_LIST)))

driver: archived.a loose.o
	$(CXX) -std=c++17 -O1 -I$(HALIDE)/include '-DPIPELINES=X(archived) X(loose)' \
		$(here)../driver.cpp loose.o archived.a -pthread -ldl -o $@

archived.a:
	$(GENERATOR) -g stencil -f archived -e static_library -o . target=host

loose.o:
	$(GENERATOR) -g lopsided -f loose -e object -o . target=host-no_runtime
