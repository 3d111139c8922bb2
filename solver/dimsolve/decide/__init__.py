"""How questions are answered and facts are admitted, cheapest step first."""
