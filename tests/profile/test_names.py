"""The shorter spellings of a function's name, by which it is shown and selected."""

import pytest

from instrument.profile.names import short_name, spellings


@pytest.mark.parametrize(
    ("name", "shortest", "brief"),
    [
        ("parse_value.part.0", "parse_value", "parse_value.part.0"),
        ("ns::f(char const*) [clone .cold]", "ns::f", "ns::f [clone .cold]"),
        ("unsigned long a::B<int, c<d> >::g<e>(h (*)(int)) const", "a::B::g", "a::B<...>::g<...>"),
        ("(anonymous namespace)::run[abi:cxx11]()", "(anonymous namespace)::run", None),
        ("V::operator()(int) const", "V::operator()", None),
        ("V::operator bool() const", "V::operator bool", None),
        ("operator new(unsigned long)", "operator new", None),
        ("operator<<(S&, V const&)", "operator<<", None),
        ("main::{lambda(int)#1}::operator()(int) const", "main::{lambda(int)#1}::operator()", None),
        ("step 1)", "step 1)", None),
        ("(idle)", "(idle)", None),
    ],
)
def test_short_spellings(name, shortest, brief):
    assert spellings(name)[-1] == shortest
    assert short_name(name) == (brief or shortest)


@pytest.mark.parametrize("start", ["", "auto "])
@pytest.mark.parametrize("qualifiers", ["", " const", " const &"])
def test_a_lambda_keeps_the_method_that_it_is_in(start, qualifiers):
    name = f"Queue::size(){qualifiers}::{{lambda(int)#1}}::operator()"
    assert short_name(f"{start}{name}(int) const") == name
