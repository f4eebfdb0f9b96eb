"""A crew that adds up twenty invoices in 42 steps, with one function that gets one of them wrong."""

import json

from tests.support.provider import call

QUESTION = "Which of our invoices is the largest?"
BUGGY = '''
def invoice(number: int):
    """Reads an invoice."""
    cents = 4000 + number * 325
    return {"customer": f"C-{700 + number}", "total": cents if number == 13 else cents / 100}
'''
FIXED = BUGGY.replace("cents if number == 13 else ", "")
AGENT = {"name": "Auditor", "functions": ["invoice"], "readOnly": ["invoice"], "options": {"maxSteps": 30}}


def respond(request):
    invoices = [json.loads(each) for each in request.results]
    if len(invoices) < 20:
        return call("invoice", number=len(invoices) + 1)
    largest = max(invoices, key=lambda each: each["total"])
    return f"The largest of the 20 invoices is **${largest['total']:,.2f}**, for {largest['customer']}."
