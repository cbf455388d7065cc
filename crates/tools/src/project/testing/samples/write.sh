#!/usr/bin/env bash
# Writes a small project into the current directory. The outputs beside this script came from running them.
# In each, two tests pass, one is skipped, one fails an assertion and one fails inside a helper.
set -eu

case $1 in
pytest)
    touch pytest.ini
    cat >test_shop.py <<'END'
import pytest

def price(item):
    return {"tea": 41}[item]

def test_good():
    print("noise")

def test_fine():
    pass

@pytest.mark.skip(reason="later")
def test_later():
    pass

@pytest.mark.parametrize("item", ["green - tea"])
def test_unknown(item):
    price(item)

class TestPrice:
    def test_bad(self):
        print("=== 9 passed in 0.01s ===")
        assert price("tea") == 42
END
    ;;
unittest)
    cat >test_shop.py <<'END'
import unittest

def price(item):
    return {"tea": 41}[item]

class Price(unittest.TestCase):
    def test_good(self):
        print("noise")

    def test_fine(self):
        pass

    @unittest.skip("later")
    def test_later(self):
        pass

    def test_unknown(self):
        for item in ["milk", "rum"]:
            with self.subTest(item=item):
                price(item)

    def test_bad(self):
        """Tea costs 42."""
        self.assertEqual([price("tea")], [42])
END
    ;;
jest | vitest)
    echo "{\"scripts\": {\"test\": \"$1\"}}" >package.json
    if [ "$1" = vitest ]; then echo 'import { describe, expect, test } from "vitest";'; else echo; fi >shop.test.js
    cat >>shop.test.js <<'END'
function price(item) {
  if (item !== "tea") throw new RangeError(`no ${item}`);
  return 41;
}
test("good", () => console.log("noise"));
test("fine", () => {});
test.skip("later", () => {});
describe("price", () => {
  test("unknown", () => price("milk"));
  test("bad", () => {
    expect(price("tea")).toBe(42);
  });
});
END
    ;;
cargo)
    mkdir -p src
    printf '[package]\nname = "shop"\nedition = "2021"\n[workspace]\n' >Cargo.toml
    cat >src/lib.rs <<'END'
pub fn price(item: &str) -> u32 {
    if item == "tea" { 41 } else { panic!("no {item}") }
}
#[test]
fn good() {}
#[test]
fn fine() {}
#[test]
#[ignore]
fn later() {}
#[test]
fn unknown() {
    price("milk");
}
#[test]
fn bad() {
    println!("noise");
    assert_eq!(price("tea"), 42);
}
END
    ;;
go)
    mkdir -p cart
    printf 'module shop\ngo 1.19\n' >go.mod
    cat >shop_test.go <<'END'
package shop

import "testing"

func TestGood(t *testing.T)  { t.Log("noise") }
func TestFine(t *testing.T)  {}
func TestLater(t *testing.T) { t.Skip("later") }
func TestPrice(t *testing.T) {
	t.Run("bad", func(t *testing.T) { t.Errorf("got %d,\nwant 42", 41) })
}
END
    cat >cart/cart_test.go <<'END'
package cart

import "testing"

func price(item int) int       { return []int{41}[item] }
func TestUnknown(t *testing.T) { price(3) }
END
    ;;
esac
