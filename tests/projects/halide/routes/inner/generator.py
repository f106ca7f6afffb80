import halide as hl


@hl.generator(name="from_python")
class Stencil:
    input = hl.InputBuffer(hl.Float(32), 2)
    gain = hl.InputScalar(hl.Float(32))
    tall = hl.OutputBuffer(hl.Float(32), 2)

    def generate(self):
        x, y, wide = hl.Var("x"), hl.Var("y"), hl.Func("wide")
        wide[x, y] = (self.input[x, y] + self.input[x + 1, y]) * self.gain
        self.tall[x, y] = wide[x, y] + wide[x, y + 1] + wide[x, y + 2]
        wide.compute_root()


if __name__ == "__main__":
    hl.main()
