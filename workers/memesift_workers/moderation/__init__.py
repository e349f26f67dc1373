"""What moderators and admins do: decide, split, take cards, keep banks, backtest and rescore."""
