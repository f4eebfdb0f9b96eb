"""Playbooks: the short bullets that an agent has learnt."""
