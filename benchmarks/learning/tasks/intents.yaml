# Its rows are drawn from Banking77 (PolyAI, CC BY 4.0): three of each intent to train on, and four to test.
crew:
  - name: Router
    definition: Give the intent of a bank customer's message.
    signature: >-
      message:string -> intent:class "activate_my_card, card_acceptance, card_linking, card_not_working, card_swallowed,
      compromised_card, declined_card_payment, lost_or_stolen_card, reverted_card_payment, virtual_card_not_working"
