// A small project with a bug, and a script that fixes it with most kinds of action.
import { call, type Model, run } from "./model";
import type { Server } from "./server";

export const TASK = "Carts are sometimes a cent off. Find out why and fix it.";
export const CHECK = "python3 -B -m unittest";

const CART = `from dataclasses import dataclass


@dataclass
class Line:
    name: str
    price: float
    quantity: int = 1


def total(lines: list[Line], discount: float = 0) -> float:
    """The price of a cart after its discount, to the cent."""
    subtotal = sum(line.price * line.quantity for line in lines)
    return round(subtotal * (1 - discount), 2)
`;
const TESTS = `import unittest

from cart import Line, total


class Totals(unittest.TestCase):
    def test_quantities(self):
        self.assertEqual(total([Line("tea", 4.5, 2)]), 9)

    def test_empty(self):
        self.assertEqual(total([]), 0)

    def test_half_cents_round_up(self):
        self.assertEqual(total([Line("mug", 5.35)], 0.5), 2.68)
`;
const replace = (old_str: string, new_str: string): [string, object] => [
  "file_editor",
  { command: "str_replace", path: "cart.py", old_str, new_str },
];
export const FIX = [
  replace(
    "from dataclasses import dataclass\n",
    "from dataclasses import dataclass\nfrom decimal import ROUND_HALF_UP, Decimal\n",
  ),
  replace(
    "    subtotal = sum(line.price * line.quantity for line in lines)\n    return round(subtotal * (1 - discount), 2)",
    '    subtotal = sum(Decimal(str(line.price)) * line.quantity for line in lines)\n    due = subtotal * (1 - Decimal(str(discount)))\n    return float(due.quantize(Decimal("0.01"), ROUND_HALF_UP))',
  ),
];

export function setUpShop(server: Server, model: Model) {
  server.write("cart.py", CART);
  server.write("test_cart.py", TESTS);
  server.write("docs/pricing.md", "# Pricing\n\nHalf a cent is rounded up.\n");
  server.write(
    "public/index.html",
    '<!doctype html><title>Shop</title><body style="font-family:sans-serif;padding:2em"><h1>Your cart</h1><p>1 mug, half price: <b>$2.68</b></p><button>Pay</button>',
  );
  const plan = (done: number) =>
    call("task_tracker", {
      command: "plan",
      task_list: ["Reproduce the wrong total", "Round in decimal", "Run the tests"].map((title, index) => ({
        title,
        status: index < done ? "done" : index === done ? "in_progress" : "todo",
      })),
    });
  model.script(TASK, [
    { ...plan(0), reasoning: "A cent off suggests **floating point**. The tests should show it." },
    call("run_tests", { command: CHECK }),
    call("grep", { pattern: "round\\(" }),
    run("python3 -c 'print(f\"{5.35 * 0.5:.20f}\")'"),
    { say: "As a float, `2.675` is just below the half, so `round` goes down.", calls: FIX },
    call("run_tests", { command: CHECK }),
    plan(3),
    {
      say: "Totals were rounded as floats, which lost a cent on exact halves. `total` now works in `Decimal`, and all **3 tests** pass.",
    },
  ]);
}
