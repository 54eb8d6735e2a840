def fee(amount, member):
    return {"fee": 0 if member else amount * 0.02}
