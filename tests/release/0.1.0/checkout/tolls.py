def fee(amount, member):
    return {"fee": amount * 0.02}
