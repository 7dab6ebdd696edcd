"""The work that both sides do."""


def echo(inputs: dict) -> dict:
    return inputs


def crunch(inputs: dict) -> dict:
    """Counts the primes below a limit, by trial division."""
    count = 0
    for number in range(2, inputs["limit"]):
        divisor = 2
        while divisor * divisor <= number and number % divisor:
            divisor += 1
        count += divisor * divisor > number
    return {"count": count}
