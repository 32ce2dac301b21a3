"""CEL selectors. In a template, `A` and `C` are the driver's attributes and capacities."""

import re

MODELS = ("a100", "a100-80", "H100", "t4", "l4 mini")
VERSIONS = ("1.0.0", "1.2.3", "1.10.0", "2.0.0-rc.1", "2.0.0", "2.0.0+build.5")
PCIE = "pcie.example.com"

_SOUND = (
    # Operators and macros
    "A.model == $model",
    "A.model != $model",
    "A['model'] in [$model, $model, $model]",
    "A.healthy",
    "!A.healthy || A.numa == $bit",
    "A.numa == $bit && A.index $order $small",
    "A.index % 2 == $bit",
    "A.index * 3 - 1 $order $small",
    "-A.index / 2 == 0",
    "A.healthy ? A.index $order $small : A.model == $model",
    "A.model $order $model",
    "double(A.index) $order 1.5",
    "A.index $order 1.5",
    "int(A.index) $order 1.5",
    "A.index == 1.0 || A.index == 2u",
    "uint(A.index) $order 2u",
    "string(A.index) + A.model != '0' + $model",
    "size(bytes(A.model)) $order 4",
    "{'a100': 1, 't4': 2}[?A.model].orValue(0) $order $bit",
    "[0, 1, 3].exists(n, n == A.index)",
    "[1, 2].all(n, n != A.index)",
    "[0, 1, 1].exists_one(n, n == A.numa)",
    "[0, 1, 2].filter(n, n < A.index).map(n, n * 2).size() $order $bit",
    "[5, 6].exists(i, n, i == A.index && n > 0)",
    "cel.bind(own, A, own.healthy && own.numa == $bit)",
    "duration(string(A.index) + 'h') $order duration('90m')",
    # Names and domains that may be missing
    "has(A.tier)",
    "!has(A.tier) || A.tier == 1",
    "'tier' in A && A.tier != '1'",
    "A.?tier.orValue(2) == 2",
    "A[?'tier'].hasValue()",
    "A.?tier.optMap(t, t == 1).orValue(false)",
    "A.?tier.or(A.?numa).value() == 1",
    "A.tier == 1 || true",
    "A.tier == 1 && false || A.healthy",
    "P.?root.orValue('') == 'pci0'",
    "has(P.root) && P.root != 'pci1'",
    "'pcie.example.com' in device.attributes",
    "!('absent.example.com' in device.attributes) && A.healthy",
    "size(device.attributes['absent.example.com']) == 0 && A.numa == $bit",
    "!has(device.capacity['absent.example.com'].memory) && A.healthy",
    "A.tier == 1 || !has(device.attributes['absent.example.com'].numa)",
    "device.attributes[device.driver].numa == $bit",
    "!has(device.attributes['absent.' + device.driver].numa) && A.healthy",
    "size(device.attributes) == 2",
    "size(A) $order 7",
    "A.exists(name, name.startsWith('ti'))",
    "device.attributes.exists(domain, domain.startsWith('pcie'))",
    "device.attributes.all(domain, !domain.startsWith('pcie'))",
    # Strings and lists
    "A.model.startsWith('a1')",
    "A.model.endsWith('00') || A.model.contains(' ')",
    "A.model.matches('^[a-z][0-9]+$')",
    "A.model.matches('(?i)^h')",
    "A.model.lowerAscii() == 'h100' || A.model.upperAscii() == 'T4'",
    "A.model.split('-').size() == 1",
    "A.model.replace('100', '').trim().size() $order 2",
    "A.model.substring(1, 2) == '1'",
    "A.model.charAt(0) == 'a'",
    "A.model.indexOf('0') $order A.model.lastIndexOf('0')",
    "'%s-%d'.format([string(A.model), int(A.numa)]) == 'a100-0'",
    "strings.quote(A.model).size() $order 6",
    "A.model.find('[0-9]+') == '100'",
    "A.model.findAll('[0-9]+').size() == 1",
    "[int(A.numa), int(A.index), 2].isSorted()",
    "[int(A.numa), int(A.index)].sum() $order $small",
    "[int(A.numa), int(A.index)].max() $order [2, 1].min()",
    "[2, 0, 1].indexOf(int(A.index)) $order 1",
    "[0, 1, 0].lastIndexOf(int(A.index)) $order 1",
    "sets.contains([0, 1, 2], [int(A.index), int(A.numa)])",
    "sets.intersects([string(A.model)], [$model, $model])",
    # Quantities
    "C.memory.compareTo(quantity($size)) $order 0",
    "C.memory.isGreaterThan(quantity($size))",
    "C.memory.isLessThan(quantity($size))",
    "C.memory == quantity($size)",
    "C.memory in [quantity($size), quantity($size)]",
    "C.memory.add(quantity('8Gi')).sub(1).isLessThan(quantity('48Gi'))",
    "sign(C.memory.sub(quantity($size))) $order 0",
    "C.memory.asInteger() $order 30000000000",
    "C.cores.isInteger()",
    "C.cores.asApproximateFloat() $order 8.0",
    "isQuantity(A.model.substring(1))",
    "has(C.bandwidth) || C.cores == quantity('1e3')",
    # Versions
    "A.firmware.compareTo(semver($version)) $order 0",
    "A.firmware.isGreaterThan(semver($version))",
    "A.firmware.isLessThan(semver($version))",
    "A.firmware == semver($version)",
    "A.firmware.major() == 1 && A.firmware.minor() + A.firmware.patch() $order 5",
    "A.firmware.isGreaterThan(semver('v1.02', true))",
    "isSemver(A.model.find('[0-9]+'), true) && !isSemver(A.model) && A.healthy",
    # Addresses
    "isIP(A.address) && ip(A.address).family() == 4",
    "!ip(A.address).isLoopback()",
    "ip(A.address).isGlobalUnicast()",
    "ip.isCanonical(A.address) && !ip(A.address).isUnspecified() && A.healthy",
    "string(ip(A.address)).startsWith('10.')",
    "cidr('10.0.0.0/8').containsIP(string(A.address))",
    "cidr('10.0.0.0/8').containsCIDR(A.address + '/32')",
    "cidr(A.address + '/16').masked().ip() == ip('10.0.0.0')",
    "cidr(A.address + '/8').prefixLength() $order A.index + 7",
    "url('https://' + A.model.find('[a-z0-9]+') + ':80/x').getHostname() == 'a100'",
    "url('https://example.com/' + A.model).getEscapedPath() == '/l4%20mini'",
    "url('/x?n=' + string(A.numa)).getQuery()['n'][0] == '0'",
    "!format.dns1123Label().validate(A.model).hasValue()",
    "format.named('labelValue').value().validate(A.model).hasValue()",
)
_FAILING = (
    "A.absent == 1",
    "device.attributes['absent.example.com'].numa == 0",
    "C.absent.isLessThan(quantity('1'))",
    "A.tier == 1",
    "P.root == 'pci0'",
    "A.healthy || A.absent",
    "A.model",
    "A.model > 3",
    "A.model.major() == 1",
    "6 / A.numa > 0",
    "A.index + 9223372036854775807 > 0",
    "[1, 2][A.index] > 0",
    "int(A.model) > 0",
    "C.cores.asInteger() > 2",
    "quantity(A.model).isInteger()",
    "semver(A.model).major() == 1",
    "A.?absent.value() == 1",
)
_SHARING = ("device.allowMultipleAllocations", "!device.allowMultipleAllocations || A.healthy")
_BLANKS = {
    "model": [repr(each) for each in MODELS],
    "version": [repr(each) for each in VERSIONS],
    "size": [repr(each) for each in ("16Gi", "24e9", "40Gi", "0.078125Ti")],
    "bit": "01",
    "small": "123",
    "order": ("<", "<=", ">", ">="),
}


def selectors(dice, driver, gates):
    """Return one or two selectors, and now and then one that fails on some devices or on all."""
    sound = _SOUND + _SHARING * 3 if gates.capacity else _SOUND
    templates = [
        dice.choice(_FAILING if dice.chance(0.04) else sound) for _ in range(dice.one(1, 1, 1, 2))
    ]
    return [{"cel": {"expression": _filled(dice, each, driver)}} for each in templates]


def _filled(dice, template, driver):
    domain = f'"{driver}"' if driver else "device.driver"
    maps = {
        "A": f"device.attributes[{domain}]",
        "C": f"device.capacity[{domain}]",
        "P": f'device.attributes["{PCIE}"]',
    }
    text = re.sub(r"\b[ACP]\b", lambda found: maps[found[0]], template)
    return re.sub(r"\$(\w+)", lambda found: dice.choice(_BLANKS[found[1]]), text)
