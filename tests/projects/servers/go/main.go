// A Go program ends by a bare system call, and runs no C destructor.
package main

// #cgo LDFLAGS: ${SRCDIR}/libwork.a
// void heat(void);
import "C"

func main() {
	C.heat()
}
